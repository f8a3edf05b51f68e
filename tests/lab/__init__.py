"""The fault lab: real loaders, real faults, and the truth from the loop's own clock."""
