"""The same as `fsldep train`. Its settings are in conf/train.yaml."""

from fsldep.apps.train import main

if __name__ == "__main__":
    main()
