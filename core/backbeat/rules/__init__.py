"""Pure functions on plain data: graphs, schedules, trigger rules, limits and the planner."""
