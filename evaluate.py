"""The same as `fsldep evaluate`. Its settings are in conf/evaluate.yaml."""

from fsldep.apps.jobs import run_app

if __name__ == "__main__":
    run_app("evaluate")
