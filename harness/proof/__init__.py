"""Finding and verifying the proof of a problem's outcome."""
