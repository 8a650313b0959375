# CPack runs this on the staged files, to add what Debian's policy asks of a package.
set(share ${CPACK_TEMPORARY_DIRECTORY}/usr/share)
set(doc ${share}/doc/promsel)

file(COPY ${CMAKE_CURRENT_LIST_DIR}/copyright DESTINATION ${doc})

set(ENV{LC_ALL} C)
string(TIMESTAMP now "%a, %d %b %Y %H:%M:%S +0000" UTC)
file(WRITE ${doc}/changelog "\
promsel (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium

  * Built from the source of this release, whose commits list the changes.

 -- ${CPACK_PACKAGE_CONTACT}  ${now}
")

execute_process(COMMAND gzip -9n ${doc}/changelog ${share}/man/man1/promsel.1
  COMMAND_ERROR_IS_FATAL ANY)
# Whatever the umask was.
execute_process(COMMAND chmod -R u=rwX,go=rX ${CPACK_TEMPORARY_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY)
