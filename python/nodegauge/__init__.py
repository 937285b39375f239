"""Tells which part of a GPU node is slow, and why. A thin layer over the C++ library."""

from ._core import *
from ._core import version as _version

__version__ = _version()
