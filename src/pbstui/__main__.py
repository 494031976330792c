from pbstui.cli import main

main()
