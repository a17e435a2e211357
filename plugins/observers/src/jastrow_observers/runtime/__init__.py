"""Running a torch module: framing its input, and reading its layers through hooks."""
