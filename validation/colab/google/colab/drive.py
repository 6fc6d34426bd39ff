from pathlib import Path


def mount(folder: str) -> None:
    Path(folder, "MyDrive").mkdir(parents=True, exist_ok=True)
