from iris_ray.cli.main import main

main()
