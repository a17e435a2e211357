"""Sizes beyond which input is refused at once. Each is far above real use."""

IMAGE_SIDE = 8192
STIMULI = 1_000_000
STIMULI_BYTES = 500 * 10**9
TRIALS = 20_000_000
FILE_BYTES = 2 * 10**9
WEIGHTS_BYTES = 100 * 10**9
STUDY_BYTES = 10**6
