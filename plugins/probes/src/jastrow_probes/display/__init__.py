"""What the report says and shows of each probe. Editing it repeats no network pass."""
