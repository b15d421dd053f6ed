"""Studies of accuracy. They print the tables of docs/accuracy.md and docs/comparison.md."""
