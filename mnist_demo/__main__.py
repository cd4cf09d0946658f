from mnist_demo.cli import main

main()
