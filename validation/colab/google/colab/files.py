def download(path: str) -> None:
    print(f"The browser would now download {path}")
