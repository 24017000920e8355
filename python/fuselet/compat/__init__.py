"""The interfaces of other engines, so that a script moves to Fuselet by changing its import."""
