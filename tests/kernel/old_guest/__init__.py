"""Tests that run only in the guest with Linux 5.10."""
