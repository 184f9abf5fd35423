"""Users' solvers: functions, estimators and programs."""
