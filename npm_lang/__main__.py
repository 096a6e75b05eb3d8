from npm_lang.cli.main import main

main(prog_name="npml")
