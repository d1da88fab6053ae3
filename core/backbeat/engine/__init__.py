"""What happens to a run: it is created, started, claimed task by task, advanced, cleared, marked and ended."""
