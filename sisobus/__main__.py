from sisobus.cli.main import main

main()
