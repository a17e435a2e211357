"""What anything may use: errors, files, scratch space and hashes of code."""
