"""The model's tests: recordings of the lab's faults, against what the lab knows of them."""
