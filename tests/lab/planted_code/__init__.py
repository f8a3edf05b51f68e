"""Plants a slow function in real jobs, and looks for it in the verdict."""
