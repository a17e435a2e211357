"""Skye's Oblique Grating, after Zhang, Yoshida and Li (2024)."""
