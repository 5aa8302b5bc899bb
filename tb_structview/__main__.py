from tb_structview._cli.main import main

main()
