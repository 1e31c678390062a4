class Pipelineable:
    pass
