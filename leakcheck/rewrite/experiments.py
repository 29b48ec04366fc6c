def repair(writer, remedy):
    return
