"""The examples that end each command's --help."""

EXAMPLES = {
    "": """
  fsldep infer spacy:en_core_web_md wug "The wug pecked at seeds and flew to its nest."
  fsldep train model=depmatrix data=files data.path=corpus/ out=runs/first
  fsldep evaluate space=runs/first fewshot=dep_alacarte
  fsldep export runs/first vectors.txt""",
    "prepare": """
  fsldep prepare data=files data.path=corpus/
  fsldep prepare data=wikipedia data.max_tokens=1e8
  fsldep prepare data=wikipedia data.scheduler=tcp://HOST:8786""",
    "train": """
  fsldep train model=depmatrix data=files data.path=corpus/ out=runs/first
  fsldep train experiment=best out=runs/best resume=true
  fsldep train -m model=skipgram,depskipgram,depmatrix,joint data=wiki38m logger=wandb""",
    "evaluate": """
  fsldep evaluate space=runs/first fewshot=dep_alacarte
  fsldep evaluate space=glove.txt fewshot=alacarte data.path=corpus/""",
    "train-parser": """
  fsldep train-parser treebank.train=train.conllu treebank.dev=dev.conllu language=fr out=french""",
    "distil": """
  fsldep distil data.path=corpus/ out=fast
  fsldep train data=files data.path=corpus/ data.parser=fast/parser""",
    "parse": """
  fsldep parse french/parser text.txt > text.conllu
  fsldep parse french/parser tokens.conllu --out parsed.conllu""",
    "infer": """
  fsldep infer spacy:en_core_web_md wug "The wug pecked at seeds and flew to its nest."
  fsldep infer runs/best "wug tree" "A ___ sheds its leaves." --explain --picture why.html
  fsldep infer glove.txt --input words.tsv --json
  fsldep infer runs/best --json -- -ish "The ending -ish makes an adjective." """,
    "harvest": """
  fsldep harvest runs/best letters/ --min-count 3 --out extended
  fsldep harvest spacy:en_core_web_md notes.txt --words drugs.txt --out extended""",
    "fit": """
  fsldep fit glove.txt corpus/ --out fitted
  fsldep fit spacy:en_core_web_lg notes.csv --column body --out fitted""",
    "compare": """
  fsldep compare spacy:en_core_web_lg talks.csv --words tax "health care" --formula "party + year"
  fsldep compare spacy:en_core_web_lg answers.xlsx --text answer --formula group --report out.html
  fsldep compare glove.txt talks.csv --words tax --formula party --matrix A.txt --no-cluster""",
    "change": """
  fsldep change spacy:en_core_web_lg letters.csv --by decade --report change.html
  fsldep change spacy:en_core_web_lg letters.csv --by decade --words words.txt --json""",
    "export": """
  fsldep export runs/best vectors.txt
  fsldep export extended my_pipeline --format spacy""",
    "report": """
  fsldep report runs/""",
    "doctor": """
  fsldep doctor
  fsldep doctor --benchmark --out gpu_check.json""",
}
