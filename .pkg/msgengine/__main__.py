"""`python -m msgengine`, for where the script is not on PATH."""

from msgengine.tb.cli.main import main

if __name__ == "__main__":
    main()
