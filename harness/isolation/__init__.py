"""Processes that can be killed, and that leave nothing behind."""
