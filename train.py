"""The same as `fsldep train`. Its settings are in conf/train.yaml."""

from fsldep.apps.jobs import run_app

if __name__ == "__main__":
    run_app("train")
