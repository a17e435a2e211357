"""Browser experiments: building them, serving them and storing their trials."""
