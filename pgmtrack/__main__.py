"""`python -m pgmtrack` is the command `pgmtrack`."""

from pgmtrack.cli import main

if __name__ == "__main__":
    main()
