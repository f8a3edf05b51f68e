"""After short steps, a healthy job validates on a CPU for a minute."""


def run(lab):
    lab.expect(lab.job(interlude="validate", at_step=80), "healthy", seconds=9)
