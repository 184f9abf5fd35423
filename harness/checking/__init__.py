"""From a proved optimum to the verdict on an answer. Nothing here knows of processes or files."""
