"""The part of `jastrow.base` that plugins may use."""

from jastrow.base.errors import unknown
from jastrow.base.estimates import Estimate
from jastrow.base.files import NoFiles, atomic, find_files, hash_file, slugs
from jastrow.base.scratch import kept, progress

__all__ = ["Estimate", "NoFiles", "atomic", "find_files", "hash_file", "kept", "progress", "slugs", "unknown"]
