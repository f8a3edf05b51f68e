"""What whystall costs, beside the tools that people would otherwise run."""
