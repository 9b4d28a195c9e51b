from tinyiborm.commands.main import main

if __name__ == "__main__":
    main(prog_name="tinyiborm")
