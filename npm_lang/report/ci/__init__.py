"""The formats that CI reads. Each is a function of one list of located results."""
