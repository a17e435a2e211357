"""The report: what components offer for it, and how the core arranges that."""
