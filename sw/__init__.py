"""The software: schedules, algorithms, compiler and driver."""
