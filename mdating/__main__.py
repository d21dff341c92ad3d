"""The entry point of `python -m mdating`, which is equivalent to the `mdating` command."""

from mdating.cli.main import main

if __name__ == "__main__":
    main()
