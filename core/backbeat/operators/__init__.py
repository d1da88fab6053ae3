"""The standard operators, sensors and decorators."""
