"""What all network observers share, and those that are used as they were trained."""
