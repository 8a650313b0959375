# What `cmake --install` installs, and the Debian package of it. `--component program` is the
# program alone. See docs/installing.md.
include(GNUInstallDirs)
find_package(Python3 REQUIRED COMPONENTS Interpreter)

install(TARGETS promsel COMPONENT program)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME support)
set(source ${PROJECT_SOURCE_DIR})
set(docs ${CMAKE_INSTALL_DOCDIR})
set(idls ${CMAKE_INSTALL_DATADIR}/promsel/thrift)
install(DIRECTORY ${source}/thrift/ DESTINATION ${idls}
  FILES_MATCHING PATTERN *.thrift PATTERN runtime EXCLUDE PATTERN __pycache__ EXCLUDE)
install(FILES ${source}/README.md ${source}/LICENSE DESTINATION ${docs})
install(DIRECTORY ${source}/docs ${source}/examples DESTINATION ${docs}
  PATTERN __pycache__ EXCLUDE
  PATTERN *.sh PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE
                           WORLD_READ WORLD_EXECUTE)

# The pages link to ../thrift, as in the checkout.
file(RELATIVE_PATH link ${CMAKE_INSTALL_FULL_DOCDIR} ${CMAKE_INSTALL_FULL_DATADIR}/promsel/thrift)
file(CREATE_LINK ${link} ${CMAKE_CURRENT_BINARY_DIR}/thrift SYMBOLIC)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/thrift DESTINATION ${docs})

configure_file(install.cmake.in install.cmake @ONLY)
install(CODE "set(program \"$<TARGET_FILE:promsel>\")" SCRIPT ${CMAKE_CURRENT_BINARY_DIR}/install.cmake)

set(debian ${CMAKE_CURRENT_SOURCE_DIR}/debian)
set(CPACK_PACKAGE_CONTACT "The promsel maintainers <maintainers@promsel.invalid>"
  CACHE STRING "The Debian package's maintainer")
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "attribute selector service with exact answers")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "\
promsel loads transaction records, and answers what those that match any
combination of attribute values add up to: totals, groups, facets and SQL.
It serves HTTP, Thrift, HBase's Thrift clients and a filter page, on one
machine or as a cluster.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "adduser, tzdata")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "etcd-server, thrift-compiler")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA
  ${debian}/conffiles ${debian}/postinst ${debian}/prerm ${debian}/postrm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_PRE_BUILD_SCRIPTS ${debian}/finish.cmake)
set(CPACK_STRIP_FILES ON)
# With DESTDIR, install.cmake sees the prefix that the files will have, and not the staging folder.
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
include(CPack)
