"""Real libraries, each run as its tutorial runs it: healthy, and starved in several ways."""
