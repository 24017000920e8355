"""Other engines as the judges of our answers, for the tests and the benchmark alike."""
