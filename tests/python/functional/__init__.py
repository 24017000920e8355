"""Tests of fuselet.functional and the graph builder."""
