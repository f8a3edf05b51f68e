"""Nothing is wrong: the data is in memory."""


def run(lab):
    lab.expect(lab.job(), "healthy")
