"""A slow disk under an overlay, as in a container, whose mount names no device."""

from lab.system import run as command


def run(lab):
    disk = lab.disk()
    merged = lab.new_directory("merged")
    layers = f"lowerdir={disk.path}:{lab.new_directory('empty')}"
    command("mount", "-t", "overlay", "-o", layers, "overlay", merged)
    lab.cleanup.callback(command, "umount", merged)
    job = lab.job(data=merged / "data")
    disk.slow_down(read_ms=12)
    lab.expect(job, "endpoint_saturation/slow_device", subject=disk.name)
