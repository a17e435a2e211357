"""Observers that are trained first: read-outs and fine-tuned networks."""
