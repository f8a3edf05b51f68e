"""Tests that need Debian's modules, or a machine of their own. tests/vm/guest.sh runs them."""
