"""Tests of libneuralnetworks.so, through its C interface."""
