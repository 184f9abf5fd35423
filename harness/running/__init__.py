"""The parts of a run: its plan, its unit of work, and the places where that is done."""
