from jaxsat.cli import main

main()
