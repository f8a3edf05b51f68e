"""Tests of the real binary on the real kernel. None may be skipped."""
