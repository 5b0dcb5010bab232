"""The same as `fsldep evaluate`. Its settings are in conf/evaluate.yaml."""

from fsldep.apps.evaluate import main

if __name__ == "__main__":
    main()
