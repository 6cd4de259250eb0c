"""What people would run instead. Each is a program that prints its findings as one line of JSON."""
